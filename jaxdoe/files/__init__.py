"""Tables in and out of files. It knows columns and cells, and no design."""
