"""Find the modules that Lmod or Environment Modules would list and load, without running any of their files.

1. `tcl` and `lua` reduce a file to its statements, with the arguments that follow from the text alone.
2. `modulefiles` and `rc_files` interpret those statements, and `trees` collects the files of a directory.
3. `lmod` and `environment_modules` each apply one tool's rules to a list of trees. `catalog` selects between them,
   and repeats this step for each tree that a module adds to MODULEPATH.
4. `names` splits a module's full name into the name, version and build of its software.
"""
