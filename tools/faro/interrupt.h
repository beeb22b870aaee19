/* Handlers for the signals that end a job. */
#ifndef FARO_INTERRUPT_H
#define FARO_INTERRUPT_H

/* From now on SIGINT, SIGTERM and SIGHUP remove a hidden output file as they end the process. */
void interrupts_catch(void);

/*
 * From now on they remove the unfinished dataset before they end the process.
 * The same signal again ends it at once.
 */
void interrupts_catch_for_dataset(void);

#endif
