# Times R's counterparts of the other Cox functions: Rscript cox_tools.R data.csv job [job ...]
# The data have columns id, start, stop, event and x1 to x10. Prints median seconds by job.
suppressMessages({library(survival); library(jsonlite)})
args <- commandArgs(trailingOnly = TRUE)
d <- read.csv(args[1])
model <- reformulate(paste0("x", 1:10), quote(Surv(start, stop, event)))
fit <- coxph(model, d, x = TRUE, model = TRUE)
cuts <- c(1, 2, 4, 6)
visits <- d[c("id", "start", "x1")]
last <- d[!duplicated(d$id, fromLast = TRUE), ]
subjects <- last[c("id", "stop", "event")]
names(subjects) <- c("id", "end", "status")
jobs <- list(
  robust = function() coxph(model, d, cluster = id),
  concordance = function() concordance(fit),
  score = function() resid(fit, "score"),
  schoenfeld = function() resid(fit, "scaledsch"),
  zph = function() cox.zph(fit),
  lowess = function() lowess(d$x1, fit$residuals, f = 0.6, iter = 0),
  predict = function() survfit(fit, newdata = d[1:10, ]),
  km = function() survfit(Surv(start, stop, event) ~ 1, d, robust = FALSE),
  mean_count = function() survfit(Surv(start, stop, event) ~ 1, d, id = id, robust = TRUE),
  pspline = function() coxph(Surv(start, stop, event) ~ pspline(x1) + x2 + x3, d),
  stepwise = function() step(coxph(model, d), trace = 0),
  split = function() survSplit(Surv(start, stop, event) ~ ., d, cut = cuts, episode = "period"),
  tmerge = function() tmerge(tmerge(subjects, subjects, id = id, died = event(end, status)),
                             visits, id = id, x1 = tdc(start, x1)),
  timecox = function() capture.output(timereg::timecox(Surv(stop, event) ~ x1 + x2, last, n.sim = 1000)))
measure <- function(job) {
  seconds <- numeric()
  while (length(seconds) < 5 && sum(seconds) < 3) {
    began <- Sys.time()
    job()
    seconds <- c(seconds, as.numeric(Sys.time() - began, units = "secs"))
  }
  median(seconds)
}
cat(toJSON(lapply(jobs[args[-1]], measure), auto_unbox = TRUE, digits = NA))
