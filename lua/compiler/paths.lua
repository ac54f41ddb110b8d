-- The conditions under which code runs, as a tree. A branch splits a leaf; where branches meet, their leaves join.
-- Conditions are kept apart, so that a join selects by the few in which its two sides differ.

---@class Path
---@field parent Path?
---@field condition Node? what holds here, beyond what holds at the parent
---@field depth integer
---@field children integer those that are still followed
---@field partial boolean? some of its cases have joined a path outside it
---@field predicate Node? all of its conditions

local paths = {}

local LOOK_BACK = 32 -- conditions; each exit from an unrolled loop adds one, so there may be thousands

---@param graph Graph
---@return Path
function paths.root(graph) return {depth = 0, children = 0, predicate = graph:literal(true)} end

---@param parent Path
---@param condition Node
---@return Path
function paths.child(parent, condition)
  parent.children = parent.children + 1
  return {parent = parent, condition = condition, depth = parent.depth + 1, children = 0}
end

---@param graph Graph
---@param path Path
---@return Node
function paths.predicate(graph, path)
  path.predicate = path.predicate or graph:both(paths.predicate(graph, path.parent), path.condition)
  return path.predicate
end

--- The condition's value on this path, if that is plain.
---@param graph Graph
---@param path Path
---@param condition Node
---@return boolean?
function paths.decide(graph, path, condition)
  if condition.code == "literal" then return condition.what end
  local opposite = graph:negate(condition)
  for _ = 1, math.min(path.depth, LOOK_BACK) do
    if path.condition == condition or path.condition == opposite then return path.condition == condition end
    path = path.parent
  end
  return nil
end

--- Stops following a leaf, and with it the paths below `ancestor` that led only there.
---@param path Path
---@param ancestor Path?
function paths.leave(path, ancestor)
  local parent = path.parent
  while parent and path ~= ancestor and path.children == 0 do
    parent.children = parent.children - 1
    path, parent = parent, parent.parent
  end
end

---@param graph Graph
---@param leaf Path
---@param ancestor Path
---@return Node condition what leads from the ancestor to the leaf
local function lift(graph, leaf, ancestor)
  local condition, path = graph:literal(true), leaf
  while path ~= ancestor do
    condition, path.partial = graph:both(path.condition, condition), true
    path = path.parent
  end
  paths.leave(leaf, ancestor)
  return condition
end

---@param graph Graph
---@param a Path
---@param b Path
---@return Path joined
---@return Node from_a true where the joined path came by `a`
function paths.join(graph, a, b)
  local ancestor, other = a, b
  while ancestor ~= other do
    if ancestor.depth >= other.depth then ancestor = ancestor.parent else other = other.parent end
  end
  ---@cast ancestor Path
  local from_a, from_b = lift(graph, a, ancestor), lift(graph, b, ancestor)
  if ancestor.children == 0 and not ancestor.partial then return ancestor, from_a end
  return paths.child(ancestor, graph:either(from_a, from_b)), from_a
end

return paths
