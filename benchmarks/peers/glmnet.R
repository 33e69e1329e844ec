# Times glmnet's Cox path: Rscript glmnet.R data.csv lambdas.txt alpha threshold
# The data have columns stop, event and x*, centred (glmnet is slow otherwise). Reading is not timed.
suppressMessages({library(survival); library(glmnet); library(jsonlite)})
args <- commandArgs(trailingOnly = TRUE)
d <- read.csv(args[1], colClasses = "numeric")
x <- as.matrix(d[grep("^x", names(d))])
y <- Surv(d$stop, d$event)
lambda <- scan(args[2], quiet = TRUE)
control <- list(thresh = as.numeric(args[4]))
path <- function() glmnet(x, y, family = "cox", alpha = as.numeric(args[3]), lambda = lambda,
                          cox.ties = "efron", control = control)
# glmnet may stop early. Time only the penalties that it solves.
lambda <- suppressWarnings(path())$lambda
seconds <- numeric()
while (length(seconds) < 3 && sum(seconds) < 5)
  seconds <- c(seconds, system.time(fit <- path())[["elapsed"]])
cat(toJSON(list(seconds = median(seconds), beta = unname(t(as.matrix(fit$beta)))),
           auto_unbox = TRUE, digits = NA))
