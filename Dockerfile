FROM python:3.13-slim

WORKDIR /opt/lorebook
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN pip install --no-cache-dir --constraint constraints.txt '.[server]' \
    && useradd --create-home lorebook \
    && install -d -o lorebook -m 700 /data

USER lorebook
ENV LOREBOOK_HOME=/data/home HF_HOME=/data/models LOREBOOK_WORKER=off
VOLUME /data
EXPOSE 8737
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8737/health')"]
ENTRYPOINT ["lorebook"]
CMD ["serve", "--host", "0.0.0.0"]
