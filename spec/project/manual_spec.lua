local examples = require "spec.support.examples"
local support = require "spec.support"

describe("the examples of", function()
  for _, page in ipairs {"README.md", "docs/arrays.md", "docs/text.md", "docs/operations.md", "docs/sorting.md",
                         "docs/laziness.md", "docs/functions.md", "docs/threads.md", "docs/chunks.md",
                         "docs/dates.md", "docs/gather.md", "docs/reductions.md", "docs/groups.md", "docs/joins.md",
                         "docs/frames.md", "docs/series.md", "docs/tables.md"} do
    it(page .. " give the results shown", function() examples.run(examples.blocks(page, "lua")) end)
  end
end)

describe("the tutorial", function()
  it("prints what it shows, and leaves a picture", function()
    local printed, shown, folder = examples.transcript "docs/tutorial.md"
    assert.are.equal(shown, printed)
    support.contains(support.read(folder .. "/totals.svg"), "<svg", "Sales so far", "Harbour", "Station")
  end)
end)

describe("among the equivalents of other libraries' calls,", function()
  local page = "docs/equivalents.md"
  local arrays = table.concat(examples.blocks(page, "lua"))
  for row in support.read(page):gmatch "\n(| [^\n]*)" do
    if not row:find "| Result |$" then
      it(row, function()
        local call, result = row:match "| `([^`]*)` | ?`?([^`|]*)`? |$"
        examples.run {("%s%s --> %s"):format(arrays, assert(call), result)}
      end)
    end
  end
end)

describe("an example", function()
  it("fails if it shows another result, another error or nothing", function()
    support.fails(function() examples.run {"1 + 1 --> 3"} end, "1 + 1 gives 2, not 3")
    support.fails(function() examples.run {"1 + 1 --> error: no"} end, "no error was raised")
    support.fails(function() examples.run {"error 'yes' --> error: no"} end, "is missing")
    support.fails(function() examples.run {"local x = 1"} end, "no result is shown")
  end)
end)
