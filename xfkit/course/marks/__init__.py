"""What comes out: an nbgrader course to mark in, feedback pages, and tables of marks."""
