/* Ctrl-C and its kin, for the commands that write a dataset. */
#ifndef FARO_INTERRUPT_H
#define FARO_INTERRUPT_H

/*
 * From now on SIGINT, SIGTERM and SIGHUP remove the unfinished dataset before they end the process.
 * The same signal again ends it at once.
 */
void interrupts_tidy_up(void);

#endif
