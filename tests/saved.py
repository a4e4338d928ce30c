"""One table in every format, each written by another library than the one that reads it."""

import numpy as np
import pandas as pd


def saved(frame: pd.DataFrame) -> list[str]:
    """Save `frame` in the working folder, and return the files' names."""
    frame.to_csv("plain.csv", index=False)
    frame.to_csv("german.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    frame.to_csv("tabs.tsv", index=False, sep="\t", encoding="utf-16", lineterminator="\r\n")
    frame.to_excel("book.xlsx", index=False, engine="openpyxl", startrow=2, startcol=1)
    frame.to_parquet("table.parquet", index=False)
    columns = [np.array(frame[name].tolist()) for name in frame]
    np.save("array.npy", np.rec.fromarrays(columns, names=list(frame)))
    return ["plain.csv", "german.csv", "tabs.tsv", "book.xlsx", "table.parquet", "array.npy"]
