"""What was handed in: the files of an export, whose each is, and which one counts."""
