# From the top of the repository:
#   docker build --file conf/kubernetes/Dockerfile --tag capsched:0.1.0 .

FROM python:3.13 AS build
COPY . /source
RUN python -m venv /opt/capsched && /opt/capsched/bin/pip install "/source[kubernetes]"

FROM python:3.13-slim
# The image comes without the standard library's bytecode, and the user cannot write it.
RUN python -m compileall -q /usr/local/lib/python3.13
COPY --from=build /opt/capsched /opt/capsched
USER 65532:65532
ENTRYPOINT ["/opt/capsched/bin/capsched", "kubernetes"]
