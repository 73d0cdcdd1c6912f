"""What names mean: declarations, types and intrinsics."""
