# Lazy, so that a kernel imports the magic only once someone types %rewind.
get_ipython().magics_manager.register_lazy("rewind", "jupyter_rewind")
# An expression, so that it binds no name in the user's namespace.
__import__("jupyter_rewind")._start_in_kernel(get_ipython())
