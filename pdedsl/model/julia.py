"""Rewriting the problem block of a NeuralPDE.jl script as plain statements."""

from dataclasses import replace

from pdedsl.diagnostics import SpecError
from pdedsl.syntax import tree


def without_julia(statements: list[tree.Statement]) -> list[tree.Statement]:
    plain: list[tree.Statement] = []
    bundles: dict[str, tuple[tree.Name, set[str]]] = {}
    """The names given to equations and lists of them, each with the names that it lists."""
    system: tree.Node | None = None
    for statement in statements:
        match statement:
            case tree.Directive(keyword="@variables"):
                items = [each for item in statement.items for each in _separated_by_spaces(item)]
                plain.append(tree.Directive(statement.span, "unknown", tuple(items)))
            case tree.Directive(keyword="@parameters" | "@independent_variables"):
                _check_only_names(statement)
            case tree.Directive(keyword="@named", items=(body,)) | tree.Claim(body=body) if _is_system(body):
                system = body
            case tree.Directive(keyword=macro) if macro.startswith("@"):
                raise SpecError(
                    f"`{macro}` is not part of a problem block in this form",
                    "keep `@parameters`, `@variables` and `@named name = PDESystem(...)`",
                    statement.span,
                )
            case tree.Claim(body=tree.Relation(operands=(tree.Name() as name, *sides), operators=("=", "~"))):
                equation = tree.Relation(sides[0].span.through(sides[1].span), tuple(sides), ("~",))
                plain.append(replace(statement, body=equation, label=statement.label or name))
                bundles[name.name] = name, set()
            case tree.Claim(body=tree.Relation(operands=(tree.Name() as name, tree.Group() as group))) if (
                _lists_statements(group, set(bundles))
            ):
                listed = {item.name for item in group.items if isinstance(item, tree.Name) and item.name in bundles}
                written = [item for item in group.items if not (isinstance(item, tree.Name) and item.name in listed)]
                plain.extend(tree.Claim(item.span, item, statement.clauses) for item in written)
                bundles[name.name] = name, listed
            case _:
                plain.append(statement)
    if system is not None:
        _check_all_used(system, bundles)
    return plain


def _separated_by_spaces(item: tree.Node) -> tuple[tree.Node, ...]:
    return item.operands if isinstance(item, tree.Juxtaposition) else (item,)


def _check_only_names(directive: tree.Directive) -> None:
    for item in directive.items:
        if not all(isinstance(each, tree.Name) for each in _separated_by_spaces(item)):
            raise SpecError(
                f"`{directive.keyword}` takes only names", "define a constant on its own line, as in `k = 1`", item.span
            )


def _is_system(node: tree.Node) -> bool:
    match tree.assignment(node):
        case (_, tree.Call(head=tree.Name(name="PDESystem"))):
            return True
    return False


def _lists_statements(group: tree.Group, bundles: set[str]) -> bool:
    return any(
        isinstance(item, tree.Relation) or (isinstance(item, tree.Name) and item.name in bundles)
        for item in group.items
    )


def _check_all_used(system: tree.Node, bundles: dict[str, tuple[tree.Name, set[str]]]) -> None:
    """Every statement of a spec holds, so one that Julia would leave out must not pass unnoticed."""
    used = {name.name for name in system.names()}
    for text, (name, listed) in reversed(bundles.items()):
        if text not in used:
            raise SpecError(f"`{text}` is not passed to `PDESystem`", "pass it, or remove it", name.span)
        used |= listed
