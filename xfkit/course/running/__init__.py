"""Read a student's notebook, and run the lab's tests on it in a sandbox."""
