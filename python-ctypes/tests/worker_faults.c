/* A library that misbehaves in a worker, as the file that $FAULT_FILE names tells it to. The file is read and
 * removed, so it affects one worker. Preloaded, the library acts before the worker's `main`; as `custom_ops`,
 * it acts during the load. Each load appends VERSION to the file $LOAD_LOG. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((constructor)) static void misbehave(void) {
  const char *path = getenv("FAULT_FILE");
  FILE *file = path ? fopen(path, "r") : NULL;
  char fault[16] = "";
  if (!file || !fgets(fault, sizeof fault, file)) return;
  unlink(path);
  if (!strcmp(fault, "stop")) raise(SIGSTOP);
  if (!strcmp(fault, "terminate")) kill(getpid(), SIGTERM);
  if (!strcmp(fault, "slow")) sleep(12);
  while (!strcmp(fault, "deadlock")) pause();
}

void *RegisterCustomOps(void *options, const void *api) {
  (void)options, (void)api;
  const char *path = getenv("LOAD_LOG");
  FILE *log = path ? fopen(path, "a") : NULL;
  if (log) fputs(VERSION, log), fclose(log);
  return NULL;
}
