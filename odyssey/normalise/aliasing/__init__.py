"""Arguments that share storage: what to say of them, and how to separate them."""
