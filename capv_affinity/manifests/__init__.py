"""Reads files as people have them, into objects whose fields have the types that the rest of the package expects.

Nothing records line numbers while all is well. When an error needs one, the text is parsed a second time.
"""
