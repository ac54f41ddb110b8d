# examples/minute_bars.lua in pandas, without the plot.
import sys
import pandas as pd

trades = pd.read_csv(sys.argv[1], parse_dates=["time"], date_format="ISO8601").sort_values("time", kind="stable")
quotes = pd.read_csv(sys.argv[2], parse_dates=["time"], date_format="ISO8601").sort_values("time", kind="stable")

trades = pd.merge_asof(trades, quotes, on="time", by="symbol", tolerance=pd.Timedelta("10s"))
trades = trades.sort_values("symbol", kind="stable")
trades["recent"] = trades.groupby("symbol").rolling("5min", on="time")["size"].sum().to_numpy()
trades["value"] = trades["price"] * trades["size"]
trades["spread"] = trades["ask"] - trades["bid"]
trades["minute"] = trades["time"].dt.floor("min")

report = trades.groupby(["symbol", "minute"]).agg(
    open=("price", "first"),
    high=("price", "max"),
    low=("price", "min"),
    close=("price", "last"),
    volume=("size", "sum"),
    value=("value", "sum"),
    spread=("spread", "mean"),
    volume5=("recent", "last"))
report["vwap"] = report.pop("value") / report["volume"]
print(report)
