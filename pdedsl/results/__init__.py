"""Solutions, and the file that holds one."""
