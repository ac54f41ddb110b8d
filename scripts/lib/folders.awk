# Checks each #include "FOLDER/..." against the column "Uses" of the table of folders:
#   awk -f scripts/lib/folders.awk docs/development.md SOURCE...

# A folder may use those that its row names, and all that they may use. They must have earlier rows, so there is no cycle.
FNR == NR {
  if (!/^\| `(core|lua)\/[a-z]+` \|/) next
  split($0, cell, "|")
  split(cell[2], path, "[`/]")
  folder = path[3]
  may_use[folder] = " " folder " "
  for (k = split(cell[4], used, "[^a-z]+"); k > 0; k--) {
    if (used[k] in may_use) may_use[folder] = may_use[folder] may_use[used[k]]
    else if (used[k] != "") fail(folder " uses " used[k] ", which has no earlier row")
  }
  next
}

FNR == 1 {
  split(FILENAME, path, "/")
  folder = path[2]
  if (!(folder in may_use)) fail("its folder has no row")
}

/^#include "[^"]*\// {
  split($2, path, "[\"/]")
  if (folder in may_use && !index(may_use[folder], " " path[2] " ")) fail(folder " may not use " path[2])
}

function fail(message) {
  print FILENAME ":" FNR ": " message
  failed = 1
}

END { exit failed }
