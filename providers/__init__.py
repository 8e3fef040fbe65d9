"""The builtin providers: programs that print INI. GLUEMan runs them as subprocesses and never imports them.

Each module without a leading underscore is a valid value of the configuration key `builtin`.
"""
