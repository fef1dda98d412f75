"""SeaweedFS, a real S3 server, on loopback and without telemetry."""

import json
import os
import socket

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.service.processes import Process, free_port, need


class S3Server(Process):
    bucket = "oplt"

    def __init__(self, directory):
        super().__init__(directory)
        self.program = need("weed")
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "test-access-key",
            "AWS_SECRET_ACCESS_KEY": "test-secret-key",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    def command(self):
        credentials = [{"accessKey": "test-access-key", "secretKey": "test-secret-key"}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
        (self.directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
        parts = ("master", "volume", "filer")
        return [
            self.program,
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.peers=none",
            "-master.electionTimeout=1s",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=20",
            "-volume.minFreeSpace=0",
            "-filer.localSocket=filer.sock",
            "-s3",
            "-s3.config=s3.json",
            "-s3.localSocket=s3.sock",
            "-s3.port.iceberg=0",
            f"-s3.port={self.port}",
            *(f"-{part}.port={free_port()}" for part in parts),
            *(f"-{part}.port.grpc={free_port()}" for part in (*parts, "s3")),
        ]

    def is_up(self):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self.port)):
                return False
        s3 = boto3.Session("test-access-key", "test-secret-key", region_name="us-east-1").client(
            "s3",
            endpoint_url=self.variables["AWS_ENDPOINT_URL"],
            config=Config(retries={"total_max_attempts": 1}, proxies={}),
        )
        try:
            if not s3.list_buckets()["Buckets"]:
                s3.create_bucket(Bucket=self.bucket)
            s3.put_object(Bucket=self.bucket, Key="probe", Body=b"up")
        except (BotoCoreError, ClientError):
            return False
        return True
