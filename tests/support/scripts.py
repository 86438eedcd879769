"""`[[test]]` tables that run a shell script."""

import json


def sh_test(script, *arguments, more=""):
    """The script gets the arguments as $1, $2 and so on."""
    return f"[[test]]\ncommand = {json.dumps(['sh', '-c', script, 'sh', *arguments])}\n{more}\n"
