"""The priorities of jobs in the training and prediction queues, most urgent first."""

IN_VIEW = 20  # the few regions that somebody is looking at
TRAINING = 10
OPEN_SLIDE = 8  # the rest of a slide that somebody has open
JUDGING = 5  # validating a version and running the gate
BATCH_INFERENCE = 5  # predicting files that are in no project
SCREENING = 3  # the promoted version on slides without a label
CALIBRATING = 2
PINNED = 1  # predictions pinned for a study, and cross-validations
BACKGROUND = 0
IDLE = -1
DEMO = -2  # the first rounds of the demo's smaller projects, which nobody has asked for
INDEXING = -3  # preparing slides for finding similar places, which takes hours
