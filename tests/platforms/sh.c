/* Git reaches a local repository through `sh -c "[NAME=VALUE] PROGRAM ARGUMENT... 'PATH'"`.
   This stand-in for Git for Windows' sh runs lines of that form, and no others. */
#include <stdio.h>
#include <string.h>
#include <windows.h>

int main(int count, char **arguments) {
  if (count < 3 || strcmp(arguments[1], "-c")) return 2;
  char *line = arguments[2], name[100], value[100];
  int length;
  while (sscanf(line, "%99[A-Z_]=%99s %n", name, value, &length) == 2) {
    SetEnvironmentVariableA(name, value);
    line += length;
  }
  /* A file URL gives the path /C:/x, which the real sh hands to a Windows program as C:/x. */
  char *path = strstr(line, "'/");
  if (path && path[2] && path[3] == ':') memmove(path + 1, path + 2, strlen(path + 1));
  for (char *quote = line; (quote = strchr(quote, '\''));) *quote = '"';

  STARTUPINFOA startup;
  PROCESS_INFORMATION child;
  DWORD status;
  GetStartupInfoA(&startup);
  if (!CreateProcessA(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child)) {
    fprintf(stderr, "sh: cannot run %s\n", line);
    return 127;
  }
  WaitForSingleObject(child.hProcess, INFINITE);
  GetExitCodeProcess(child.hProcess, &status);
  return status;
}
