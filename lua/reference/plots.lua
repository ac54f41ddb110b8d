return {title = "Plots", page = "plots.md", entries = [=[
x:plot(options?)
gpu.plot(series: Columns, options?)
  Draws an array, or a table of them by name: in the terminal, or in an SVG file. A table's text is left out. NaN
  leaves a gap, and long arrays are reduced on their device.
  * style: "lines"|"points"|"bars"|"histogram"|"image" -- by default lines, which join the points in the order of x. An
    image is an array with two axes
  * x: List|string -- the x values, which may be text, or their name in the table; by default its first dates (for bars,
    dates or text), else the positions
  * by: Keys|Groups|string -- a series for each key; a string names a column of the table
  * bins: integer -- of a histogram, from the least value to the greatest; by default they have round edges
  * dates: boolean -- whether `x`, or what a histogram counts, is seconds since 1970; by default, whether it is dates
  * title: string -- a line above the chart
  * width: integer -- in characters, or in a file pixels
  * height: integer -- likewise
  * file: string -- a path that ends in `.svg`, to write in place of the terminal
  > x = gpu.range(0, 10, 0.1)
  > gpu.plot({sine = x:sin(), cosine = x:cos()}, {x = x, title = "Waves", file = "waves.svg"})
  > io.open("waves.svg"):read(4)    --> <svg
  > x:sin():plot {style = "histogram", by = x:lt(5), file = "bins.svg"}
]=]}
