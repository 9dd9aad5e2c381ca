"""`jupyter rewind demo`: a small analysis, and a scripted agent that needs no key."""
