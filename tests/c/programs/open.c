/* Usage: open MODEL. Prints the versions, or the error that opening the model gives, and exits with its
 * status. */
#include <ferrule.h>
#include <stdio.h>

int main(int count, char **arguments) {
  char ours[32], theirs[32];
  ferrule_session session;
  ferrule_error error;
  if (count != 2) return 100;
  if (ferrule_session_open(arguments[1], (ferrule_options){0}, &session, &error) ||
      ferrule_version(ours, sizeof ours, NULL, &error) ||
      ferrule_runtime_version(theirs, sizeof theirs, NULL, &error) ||
      ferrule_session_release(session, &error)) {
    puts(error.message);
    return error.code;
  }
  printf("%s %s\n", ours, theirs);
  return 0;
}
