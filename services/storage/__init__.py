"""Run directories, and the files that go into them and come out."""
