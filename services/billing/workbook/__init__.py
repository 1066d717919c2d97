"""Excel workbooks of any length, written a row at a time by a process of their own."""
