"""Facts about a program, kept in side tables. No pass here changes the IR."""
