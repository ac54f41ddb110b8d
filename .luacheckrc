std = "lua54"
max_line_length = 120
exclude_files = {"build", "build-*", "lua/types"}

files["spec"] = {std = "+busted"}
-- The gpulua program gives scripts the module as a global.
files["examples"] = {read_globals = {"gpu"}}
files["scripts"] = {read_globals = {"gpu"}}
files["spec/failing"] = {read_globals = {"failing"}}
