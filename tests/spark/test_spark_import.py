import subprocess
import sys


def test_the_api_can_use_spark_from_a_program_with_no_file():
    script = "import sys, sqlpipe.connections.spark.database; print(hasattr(sys, 'ps1'))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
