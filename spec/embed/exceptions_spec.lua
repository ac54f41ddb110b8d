local support = require "spec.support"

describe("Lua compiled as C++", function()
  it("throws its errors through gpulua, in tasks too", function()
    local lua = support.execute {"pkg-config", "--cflags", "--libs", "lua5.4-c++"}
    if lua.status ~= 0 then return pending "pkg-config knows no lua5.4-c++" end
    local libraries, host = package.searchpath("gpulua", package.cpath):match "^(.*)/", support.folder() .. "/host"
    local command = {"c++", "-o", host, "spec/hosts/exceptions.cpp", "-Icore/include", "-L" .. libraries, "-lgpulua",
                     "-Wl,-rpath," .. libraries}
    for flag in lua.out:gmatch "%S+" do command[#command + 1] = flag end
    local built = support.execute(command)
    assert.are.equal(0, built.status, built.err)
    assert.are.same({status = 0, out = "10 errors were exceptions\n", err = ""}, support.execute {host})
  end)
end)
