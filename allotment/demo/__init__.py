"""`allot demo`: a real server on a throwaway directory, with an invented organisation at work in it."""
