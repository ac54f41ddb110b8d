# Checks that each relative link in Markdown names a file that exists and, after a #, a heading of that file:
#   awk -f scripts/lib/links.awk PAGE...
# Headings are known only for the pages given.

FNR == 1 { fenced = 0 }

/^ *```/ { fenced = !fenced }

fenced { next }

# GitHub's rule: lower case, without punctuation, hyphens for spaces, and a number on each repeat.
/^#+ / {
  anchor = tolower($0)
  sub(/^#+ +/, "", anchor)
  gsub(/\]\([^)]*\)|[^a-z0-9_ -]/, "", anchor)
  gsub(/ /, "-", anchor)
  repeats = seen[FILENAME, anchor]++
  headings[FILENAME "#" anchor (repeats ? "-" repeats : "")]
}

{
  rest = $0
  gsub(/`[^`]*`/, "", rest)
  while (match(rest, /\]\([^) ]+/)) {
    target = substr(rest, RSTART + 2, RLENGTH - 2)
    rest = substr(rest, RSTART + RLENGTH)
    if (target ~ /^[a-z]+:/) continue
    links[++count] = resolved(target)
    places[count] = FILENAME ":" FNR ": " target
  }
}

function resolved(target, path) {
  if (target ~ /^#/) return FILENAME target
  path = FILENAME
  sub(/[^\/]*$/, "", path)
  sub(/^\.\//, "", target)
  while (target ~ /^\.\.\// && sub(/[^\/]+\/$/, "", path)) target = substr(target, 4)
  return path target
}

function exists(path) {
  gsub(/'/, "'\\''", path)
  if (!(path in found)) found[path] = system("test -e '" path "'") == 0
  return found[path]
}

function fail(place, message) {
  print place ": " message
  failed = 1
}

END {
  for (k = 1; k <= count; k++) {
    if (split(links[k], part, "#") > 1 && part[1] ~ /\.md$/) {
      if (!(links[k] in headings)) fail(places[k], "no such heading")
    } else if (part[1] ~ /^(\.\.)?\//) {
      fail(places[k], "outside the project")
    } else if (!exists(part[1])) {
      fail(places[k], "no such file")
    }
  }
  exit failed
}
