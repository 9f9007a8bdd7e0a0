"""Updates and deletes a stack, refusing what CloudFormation would.

Every update is made in place: which changes replace a resource is for the offline update check.
"""

import json
from collections.abc import Callable
from typing import Any

import stacks
from moto.cloudformation import parsing
from moto.cloudformation.exceptions import ValidationError
from moto.cloudformation.models import ChangeSet, CloudFormationBackend
from moto.cloudformation.responses import CloudFormationResponse
from moto.iam.models import iam_backends
from stacks import Json


def change_role(role: Any, props: Json) -> None:
    role.assume_role_policy_document = json.dumps(props["AssumeRolePolicyDocument"])
    role.policies = {p["PolicyName"]: json.dumps(p["PolicyDocument"]) for p in props.get("Policies", [])}


def change_managed_policy(policy: Any, props: Json) -> None:
    next(v for v in policy.versions if v.is_default).document = json.dumps(props["PolicyDocument"])


# How to change what moto holds. Any other of its types can change only its tags, which nothing reads.
CHANGE: dict[str, Callable[[Any, Json], Any]] = {
    "AWS::IAM::Role": change_role,
    "AWS::IAM::ManagedPolicy": change_managed_policy,
    "AWS::EC2::VPCEndpoint": lambda endpoint, p: setattr(endpoint, "policy_document", json.dumps(p["PolicyDocument"])),
    "AWS::KMS::Key": lambda key, p: setattr(key, "policy", json.dumps(p["KeyPolicy"])),
    "AWS::StepFunctions::StateMachine": lambda machine, p: setattr(machine, "definition", p["DefinitionString"]),
    "AWS::CloudWatch::Dashboard": lambda dashboard, p: setattr(dashboard, "body", p["DashboardBody"]),
    "AWS::S3::BucketPolicy": lambda _, p: stacks.ADDED["AWS::S3::BucketPolicy"](p),
}


def change(resource: Any, props: Json) -> None:
    entry = resource.entry
    if entry["Type"] in CHANGE:
        CHANGE[entry["Type"]](resource, props)
    elif entry["Fate"] == "moto" and {**props, "Tags": None} != {**entry["Properties"], "Tags": None}:
        raise ValidationError(message=f"the emulator cannot change {entry['ID']}, an {entry['Type']}")
    entry["Properties"] = props


def remove(stack: Any, logical_id: str, source: Json) -> None:
    """Roles, policies and buckets are deleted. moto keeps the rest, outside any stack."""
    resource, iam = stack[logical_id], iam_backends[stacks.ACCOUNT]["aws"]
    if resource is None:
        return
    kind = "" if source.get("DeletionPolicy", "").startswith("Retain") else source["Type"]
    if kind == "AWS::IAM::ManagedPolicy":
        if resource.attachment_count:
            raise ValidationError(message=f"{logical_id} cannot be deleted while it is attached")
        iam.delete_policy(resource.arn)
    elif kind == "AWS::S3::Bucket" and not stacks.s3().delete_bucket(resource.name):
        raise ValidationError(message=f"{logical_id} cannot be deleted until it is empty")
    elif kind == "AWS::IAM::Role":
        del iam.roles[resource.id]
    stacks.deployed.remove(resource.entry)
    del stack._parsed_resources[logical_id]


def update(stack: Any, template: Json, parameters: Json | None = None) -> None:
    old, new = stack._resource_json_map, template["Resources"]
    stack._template, stack._resource_json_map = template, new
    stack.input_parameters = parameters or stack.input_parameters
    stack.load()
    for logical_id, source in new.items():
        resource = stack[logical_id]  # This makes one that is new.
        if resource is not None:
            change(resource, parsing.clean_json(source.get("Properties", {}), stack))
    for logical_id in old.keys() - new.keys():
        remove(stack, logical_id, old[logical_id])


def delete(stack: Any) -> None:
    for logical_id, source in stack._resource_json_map.items():
        remove(stack, logical_id, source)


def parameters_of(self: Any, instance: Any, incoming_params: list[Json]) -> Json:
    """moto fails when asked to keep a parameter that was left at its default."""
    given = {p["ParameterKey"]: p["ParameterValue"] for p in incoming_params if "ParameterValue" in p}
    return {**instance.parameters, **given}


def template_at(self: Any, url: str) -> str:
    """moto would take the first number of a loopback address for the bucket's name."""
    bucket, key = url.split("/", 4)[3:]
    return str(stacks.s3().get_object(bucket, key).value.decode())


def extend(app: Any) -> Any:
    parsing.ResourceMap.update = update
    parsing.ResourceMap.delete = delete
    ChangeSet.apply = lambda self: self.stack.update(self.template, parameters=self.parameters)  # moto would leave out the outputs.
    CloudFormationBackend._resolve_update_parameters = parameters_of
    CloudFormationResponse._get_stack_from_s3_url = template_at
    return app
