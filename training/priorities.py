"""The order of work in the training and prediction queues, most urgent first."""

IN_VIEW = 20  # the few regions that somebody is looking at
TRAINING = 10
OPEN = 8  # the rest of a slide that somebody has open
JUDGING = OUTSIDE = 5
SCREENING = 3  # the promoted version on slides without a label
CALIBRATING = 2
KEPT = 1  # for a study
BACKGROUND = 0
IDLE = -1
