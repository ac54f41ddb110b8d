-- x:relabel(fn or table): new text, with a new string for each label.

local check = require "gpulua.check"
local gpu = require "gpulua"

---@param x any
---@param change any
---@return gpulua.Array
return function(x, change)
  x = check.array(x, "the input")
  if x.kind ~= "text" then check.fail("the input must be text, not %ss", x.kind) end
  local is_function = type(change) == "function"
  if not is_function and type(change) ~= "table" then check.expected(change, "the change", "a function or a table") end
  -- A piece of a long file does not pay for the labels of the others.
  local used = #x.labels > 2 * #x + 256 and x:unique()
  local labels = (used or x.labels):totable()
  for code, label in ipairs(labels) do
    local new
    if is_function then new = change(label) else new = change[label] end
    labels[code] = new == nil and label or new
    if type(labels[code]) ~= "string" then check.expected(new, "the new label for '" .. label .. "'", "a string") end
  end
  if #labels == 0 then return x end
  local shape, text = x.shape, gpu.gather(labels, used and x:lookup(used) or x:cast "i32", {bounds = "clamp"})
  return shape and text:reshape(shape) or text
end
