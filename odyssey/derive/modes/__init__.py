"""The modes, each a use of the linearized program."""
