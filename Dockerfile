# The service, with its models built in. docs/service.md says how to run it.
FROM python:3.12-slim AS build
COPY pyproject.toml README.md LICENSE /opt/source/
COPY guardrails_gt /opt/source/guardrails_gt
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir "/opt/source[documents,postgres,server]"
# For the small judge, or for other languages: --build-arg WARM_OPTIONS="--fast --language de"
ARG WARM_OPTIONS=""
RUN /opt/venv/bin/guardrails-gt warm --to /opt/models $WARM_OPTIONS && chmod -R a+rX /opt/models

# The downloads that the models were built from stay behind in the first stage.
FROM python:3.12-slim
COPY --from=build /opt/venv /opt/venv
COPY --from=build /opt/models /opt/models
ENV PATH=/opt/venv/bin:$PATH
ENV GUARDRAILS_GT_MODELS=/opt/models
ENV GUARDRAILS_GT_SERVER__HOST=0.0.0.0
ENV GUARDRAILS_GT_SERVER__PORT=8000
WORKDIR /opt/settings
USER 10001
EXPOSE 8000
HEALTHCHECK --start-period=120s CMD python -c "from urllib.request import urlopen; urlopen('http://127.0.0.1:$GUARDRAILS_GT_SERVER__PORT/readyz')"
ENTRYPOINT ["guardrails-gt"]
CMD ["serve", "--config", "guardrails.toml"]
