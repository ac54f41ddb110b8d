-- The text of each generated file, by its path.
return {
  ["docs/reference.md"] = require "scripts.generators.markdown",
  ["lua/types/gpulua.lua"] = require "scripts.generators.luacats",
}
