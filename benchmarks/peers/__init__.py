"""Other libraries, each in its fastest fair form."""
