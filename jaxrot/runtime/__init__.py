"""What a process shares, each with one owner: threads, memory, settings and the progress bar."""
