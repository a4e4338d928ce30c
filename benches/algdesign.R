# Usage: Rscript algdesign.R FILE FACTORS N FORMULA CRITERION SEED
# FILE holds the candidates as row-major doubles. Prints the seconds, then the 0-based rows.
suppressMessages(library(AlgDesign))
arguments <- commandArgs(trailingOnly = TRUE)
numbers <- readBin(arguments[1], "double", file.size(arguments[1]) / 8)
candidates <- as.data.frame(matrix(numbers, ncol = as.integer(arguments[2]), byrow = TRUE))
search <- function(table) {
  optFederov(as.formula(arguments[4]), table, nTrials = as.integer(arguments[3]),
             criterion = arguments[5], nRepeats = 5, maxIteration = 1000)
}
# The first call in a session loads code, so a small table gets one untimed.
if (nrow(candidates) < 5000) invisible(search(candidates))
set.seed(as.integer(arguments[6]))
start <- Sys.time()
design <- search(candidates)
cat(as.numeric(Sys.time() - start, units = "secs"), design$rows - 1)
