# examples/latency.lua in pandas, without the plot.
import sys
import pandas as pd

log = pd.read_csv(sys.argv[1], parse_dates=["time"])
log["failed"] = log["status"] >= 500

days = log.groupby(log["time"].dt.floor("D").rename("day"))
report = days["ms"].quantile([0.5, 0.95, 0.99]).unstack()
report.columns = ["p50", "p95", "p99"]
report["requests"] = days.size()
report["users"] = days["user"].nunique()
report["failed"] = days["failed"].mean()
print(report)
