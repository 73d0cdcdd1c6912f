"""What analyses and checks found, for people and for programs."""
