local support = require "spec.support"

-- In the manual, `expression --> text` shows what is printed, and `expression --> error: text` what is raised.
describe("the examples of", function()
  for _, page in ipairs {"docs/arrays.md", "docs/text.md", "docs/operations.md", "docs/companions.md",
                         "docs/laziness.md", "docs/functions.md", "docs/threads.md"} do
    it(page .. " give the results shown", function()
      local checked = 0
      local variables = setmetatable({gpu = support.gpu}, {__index = _G})
      function variables.shown(text, work)
        checked = checked + 1
        local message = text:match "^error: (.*)"
        if message then support.fails(work, message) else assert.are.equal(text, tostring(work())) end
      end
      for example in support.read(page):gmatch "```lua\n(.-)```" do
        local source = example:gsub("([^\n]-) +%-%-> ([^\n]*)", function(expression, text)
          return ("shown(%q, function() return %s end);"):format(text, expression)
        end)
        assert(load(source, "=example", "t", variables))()
      end
      assert.is_true(checked > 0)
    end)
  end
end)
