return {title = "Files", page = "files.md", entries = [=[
gpu.read_csv(path: string, options?) -> Columns
  Reads a CSV file into a table of columns, as `gpu.table` gives. The path `"-"` is standard input, and gzip and
  Zstandard are decompressed. The separator, the header and the forms of numbers and dates are detected; what is
  ambiguous is an error that names the option that settles it.
  * encoding: string -- any name that iconv knows; by default UTF-8. A byte-order mark overrules it
  * sep: string -- the character between cells, such as `";"`
  * decimal: string -- the decimal mark, `"."` or `","`
  * dayfirst: boolean -- whether 03/04/2021 is the third of April
  * skip: integer -- how many lines to drop first
  * skip_after_header: integer -- how many rows to drop under the header, such as units; blank ones do not count
  * skip_last: integer -- how many rows to drop at the end, such as totals and notes; blank ones do not count
  * header: boolean -- true if the first row holds the names, whatever it looks like; false if it is data
  * names: string[] -- the names of all columns, in place of the header's
  * columns: string[] -- the names of the columns to keep, in that order
  * types: table<string, string> -- by name, a column's dtype, `"text"` or `"date"`; a cell that does not fit is an
    error. A column of numbers may then carry one currency sign, unit or `%` throughout
  * formats: table<string, string> -- by name, the `strptime` form of a column of dates, such as `"%y-%m-%d"`
  * gaps: string[] -- further marks for a gap among numbers or dates, such as `{"-", "-9999"}`
  * short_rows: string -- `"gaps"` fills a row with too few cells up with gaps
  * blank_rows: string -- `"gaps"` takes blank lines and rows of only separators as data; `"drop"` drops them
  * zone: string -- the [time zone](dates.md#time-zones) of dates that have no offset; by default UTC
  > assert(io.open("rain.csv", "w")):write("city,rain\nOslo,2.5\nLima,0\n"):close()
  > t = gpu.read_csv "rain.csv"
  > t.city    --> text[2] {"Oslo", "Lima"}
  > t.rain    --> f64[2] {2.5, 0.0}

gpu.write_csv(path: string, columns: Columns, options?)
  Writes a table of columns, in the order of the names that it lists at 1, 2, ... and then by name, so that `read_csv`
  gives the values back. An old file is replaced whole or not at all. The path `"-"` is standard output, and one that
  ends in `.gz` or `.zst` is compressed.
  * zone: string -- the [time zone](dates.md#time-zones) whose clock and offset dates are written with
  > gpu.write_csv("parts.csv", {code = {"007", "12"}, share = {0.1, 1 / 3}})
  > t = gpu.read_csv "parts.csv"
  > t.code                 --> text[2] {"007", "12"}
  > t.share[2] == 1 / 3    --> true
]=]}
