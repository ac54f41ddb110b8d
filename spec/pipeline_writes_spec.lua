local steps = require "spec.support.steps"

describe("a random program that overwrites its inputs agrees with the oracle:", function()
  steps.for_each_seed(it, 100001, function(p)
    for _ = 1, 2 do
      steps.recipe(p)
      steps.write(p)
    end
    for _, variable in ipairs(p.variables) do p:verify(variable) end
  end)
end)
