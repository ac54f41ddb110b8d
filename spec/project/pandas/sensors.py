# examples/sensors.lua in pandas, without the plot.
import sys
import pandas as pd

readings = pd.read_csv(sys.argv[1], parse_dates=["time"])
readings["time"] = readings["time"].dt.tz_localize("UTC").dt.floor("10min")

celsius = readings.pivot_table(index="time", columns="sensor", values="celsius").asfreq("10min")
celsius = celsius.interpolate(limit=3, limit_area="inside")
hourly = celsius.rolling(6, min_periods=4).mean()

grid = pd.DataFrame({"celsius": celsius.stack(), "hourly": hourly.stack()}).reset_index()
grid["day"] = grid["time"].dt.tz_convert("Europe/Oslo").dt.normalize()
grid["is_gap"] = grid["celsius"].isna()
report = grid.groupby(["sensor", "day"]).agg(
    slots=("celsius", "size"),
    gaps=("is_gap", "sum"),
    mean=("celsius", "mean"),
    warmest_hour=("hourly", "max"))
print(report)
