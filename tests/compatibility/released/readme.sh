pip install ".[demo]" && jupyter rewind demo   # a scripted agent that needs no key
tests/run                                      # every test, in an environment of its own
