"""One request class per store method. Its fields are the method's parameters, and its docstring the method's.

Each module here has a module of the same name in `beliefkit.memory.handlers`.
"""
