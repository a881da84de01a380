"""The git program, without Django. Only object ids and checked names become its arguments."""
