import sys

from covid_bundle.errors import describe_expected, is_wrong_call
from covid_bundle.integrations.deploy.app import CovidApplication

application = CovidApplication()
try:
    application.run()
except Exception as error:
    if not (message := describe_expected(error)):
        raise
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2 if is_wrong_call(error) else 1)
