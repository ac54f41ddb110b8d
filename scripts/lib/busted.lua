-- Runs busted in the interpreter that runs this file; the installed command may be a shell script that picks another.
require "busted.runner" { standalone = false }
